# hides the .env files, keys and credentials in the current directory

deny ./**/.env
deny ./**/.env.*
deny ./**/*.env
deny ./**/.envrc
deny ./**/*.key
deny ./**/*.pem
deny ./**/*.p12
deny ./**/*.pfx
deny ./**/*.jks
deny ./**/*.keystore
deny ./**/id_rsa*
deny ./**/id_dsa*
deny ./**/id_ecdsa*
deny ./**/id_ed25519*
deny ./**/.ssh
deny ./**/.gnupg
deny ./**/.aws
deny ./**/.netrc
deny ./**/.pypirc
deny ./**/.git-credentials

# Made to be shown
except .env*.example
except .env*.sample
except .env*.template
except .env*.dist
except id_*.pub

# Other people's packages, with their certificates and test keys
except ./**/node_modules
except ./**/site-packages

# A Python environment of that name
except ./.env/bin
except ./.env/lib
except ./.env/pyvenv.cfg
