"""Running Gymnasium environments, and judging a policy in one."""
