"""The surrogate of a laboratory campaign: few results, rough ones, and earlier knowledge."""
