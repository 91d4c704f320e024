"""The run on Exoscale, where the vendor's client tries what the provider assumes."""
