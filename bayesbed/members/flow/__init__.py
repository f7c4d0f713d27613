"""The member that follows patients in and out."""
