"""Playing or solving many deals: on any number of workers, and saved as they finish."""
