"""Records, protocols, the collector, returns and losses, seeding."""
