"""Models of tables, which retrain themselves without PyTorch."""
