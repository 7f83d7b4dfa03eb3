"""What runs where: architectures, and the tables of toolkits, torch releases and cards."""
