"""`make acceptance`: a short contract against a cluster that its user names. See docs/testing.md."""
