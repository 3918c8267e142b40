"""What people touch: settings, app assembly, the command line, web views and embedded Kafka."""
