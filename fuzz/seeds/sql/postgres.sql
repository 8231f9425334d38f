select a, "b""c" from t where id = 12 and name = 'it''s' and x in (1, 2.5e3, -4) /* a /* b */ */
select a, "b""c" from t where id = 345 and name = 'other' and x in (1, 2.5e3, -4) /* a /* b */ */
insert into t values ($1, E'a\'b', U&'\0041', $q$x$q$, B'01', 0x1f), (null, true, array[1,2]::int[]) -- note
do $$ begin perform 1; end $$; alter role ann password 'secret'
