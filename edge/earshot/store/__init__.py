"""The sensor's state directory: alerts, mutes, settings and evidence."""
