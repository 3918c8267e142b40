"""What a worker measures about its deliveries, lanes and sources."""
