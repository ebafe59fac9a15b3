"""Results as HTML. `blocks` and `page` know nothing of any result, and serve every report."""

from melonwood.report.comparison import fragment, write_report

__all__ = ["fragment", "write_report"]
