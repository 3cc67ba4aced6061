"""What telematics services and logger apps write, translated into signal messages."""
