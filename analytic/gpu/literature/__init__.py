"""Published GPU models, which run beside the main one."""
