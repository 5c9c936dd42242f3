-- The extension's owner is a superuser, so it can create a part for a role that has no right to create
-- in sqldi_models. No training then waits for a grant. See storage.sql.
ALTER FUNCTION sqldi._stage_part SECURITY DEFINER;
ALTER FUNCTION sqldi._index_parts SECURITY DEFINER;
