"""Claims jobs from the store's queue and does them."""
