"""The pages. Each is whole HTML; the browser swaps the parts that changed."""
