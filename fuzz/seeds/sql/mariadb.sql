select `a``b`, "x\"y", _utf8'z', x'1f', @v, @@g.w, ? from t /*!50000 force index (i) */ where a = 1e-3 # note
set password for ann@'%' = password('secret')
