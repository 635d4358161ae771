"""The schema and its checks, and stored configs with the rule on trust."""
