from fixtures.confuser import nuisance

__all__ = ["nuisance"]
