"""What an algorithm reads: records, protocols, seeding, returns and losses."""
