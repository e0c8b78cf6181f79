"""From samples to log-mel bands and MFCCs."""
