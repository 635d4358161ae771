"""Any Gymnasium env: finding it, wrapping it, and checking that it keeps to the interface."""
