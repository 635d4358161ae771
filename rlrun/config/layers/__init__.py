"""From words, files and defaults to one config."""
