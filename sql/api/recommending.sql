-- These replace the portable ones, and call those for whatever no stored recommender answers.

CREATE OR REPLACE FUNCTION sqldi.recommend(
    object regclass, column_name text, value text, among text, k integer DEFAULT 10)
RETURNS TABLE (item text, score double precision, because text)
LANGUAGE c STABLE PARALLEL SAFE COST 10000 ROWS 10 AS 'MODULE_PATHNAME', 'sqldi_recommend';

CREATE OR REPLACE FUNCTION sqldi.recommend_for(
    object regclass, among text, items text[], k integer DEFAULT 10)
RETURNS TABLE (item text, score double precision, because text)
LANGUAGE c STABLE PARALLEL SAFE COST 10000 ROWS 10 AS 'MODULE_PATHNAME', 'sqldi_recommend_for';
