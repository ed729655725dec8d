"""Which photos may match."""
