select /*+ full(t) */ q'[it's]', n'x', 1.5f, date '2024-01-01' from t@far where a = :1 and b = :"SYS_B_0"
create user ann identified by secret
