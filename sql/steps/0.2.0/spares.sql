-- See sql/catalog/spares.sql.
ALTER TABLE sqldi._objects ADD spare_id uuid NOT NULL DEFAULT gen_random_uuid();
