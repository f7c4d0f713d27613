"""Questions about a run or its data: diagnose, compare, describe."""
