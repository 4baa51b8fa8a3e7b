"""What `frozen_data/` holds, and how it is written without loss."""
