-- See sql/catalog/spellings.sql. Neither is stored, and only training gives `spellings`.
ALTER TYPE sqldi._model_column ADD ATTRIBUTE equality text, ADD ATTRIBUTE spellings jsonb;
