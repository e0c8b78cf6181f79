from fixtures.generated_split import generated_corpus, generated_split

__all__ = ["generated_corpus", "generated_split"]
