"""The API's messages, and conversions to and from them."""
