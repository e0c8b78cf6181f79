"""The outputs of `analyze` and `enhance`: text, records, tables, labels, clips and plots."""
