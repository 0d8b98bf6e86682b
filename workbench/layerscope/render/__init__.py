"""Results as text and as HTML, their colours, the shared report and traces."""
