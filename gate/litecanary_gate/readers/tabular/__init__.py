"""Reading tables: CSV and spreadsheets."""
