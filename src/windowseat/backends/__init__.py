"""Model servers: one file for each, with the quirks of models as data."""
