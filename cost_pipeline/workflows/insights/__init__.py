"""Reading the bill and acting on it: `why`, `savings`, the report and alerts."""
