"""The few machine instructions that kernels are built on."""
