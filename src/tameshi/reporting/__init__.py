"""Self-contained HTML reports and notebook previews."""

from tameshi.reporting.pages import render_analysis_preview, render_report, render_result_preview

__all__ = ["render_analysis_preview", "render_report", "render_result_preview"]
