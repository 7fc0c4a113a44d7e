autocmd BufNewFile,BufRead *.sup setfiletype sup
