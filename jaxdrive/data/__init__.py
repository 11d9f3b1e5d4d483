"""From a prepared dataset to batches: splits, the pixel cache, loading and augmentation."""
