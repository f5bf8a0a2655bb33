"""The pessimistic search on the bridges, for policies with memory nodes and for trees."""
