"""Telling people in time: rules find alerts, a ledger follows them, and an outbox sends them."""
