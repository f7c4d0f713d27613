"""From the members' forecasts to the one that is issued. It sees their record, and never a member."""
