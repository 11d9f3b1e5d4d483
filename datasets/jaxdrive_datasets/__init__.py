"""Driving recordings as TFDS datasets. Import `jaxdrive_datasets.builders` to register them."""
