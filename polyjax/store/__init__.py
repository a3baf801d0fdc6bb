"""What polyjax keeps on disk: result folders, their journals, checkpoints and models."""
