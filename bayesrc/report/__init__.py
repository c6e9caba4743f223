"""One page that shows a result to someone who does not know this package."""
