"""A stand-in for the Exoscale API, written from the OpenAPI document of the vendor's Python package."""
