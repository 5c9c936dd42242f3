-- Event triggers cannot be replaced, so they are made once. Released, so change it only through a later step.

CREATE EVENT TRIGGER sqldi_follow_drops ON sql_drop EXECUTE FUNCTION sqldi._follow_drops();

CREATE EVENT TRIGGER sqldi_follow_alterations ON ddl_command_end
    WHEN TAG IN ('ALTER TABLE', 'ALTER VIEW', 'ALTER MATERIALIZED VIEW', 'ALTER FOREIGN TABLE',
                 'ALTER TYPE')
    EXECUTE FUNCTION sqldi._follow_alterations();
