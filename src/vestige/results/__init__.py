"""What audits, SWAP tests and studies found, as data with a JSON form."""
