"""Where runs happen: in this process, on several, on workers or on a cluster."""
