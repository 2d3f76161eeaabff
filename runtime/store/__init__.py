"""The database side: models, and the cache that keeps calls away from them."""
