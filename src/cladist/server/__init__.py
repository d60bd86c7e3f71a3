"""The AlphaEvolve API: one service, behind REST and gRPC."""
