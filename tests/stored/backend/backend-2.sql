BEGIN TRANSACTION;
CREATE TABLE accounts (
	id TEXT NOT NULL, 
	name TEXT, 
	folded TEXT, 
	password TEXT, 
	created DOUBLE NOT NULL, 
	banned_until DOUBLE, 
	ban_reason TEXT, 
	CONSTRAINT pk_accounts PRIMARY KEY (id), 
	CONSTRAINT uq_accounts_folded UNIQUE (folded)
);
INSERT INTO "accounts" VALUES('016b6f735925f45c724b58960e23ca9c',NULL,NULL,NULL,1800000000.0,NULL,NULL);
INSERT INTO "accounts" VALUES('fb52c56181afc85c017814320cccd13f','Red','red','$argon2id$v=19$m=19456,t=2,p=1$raeKyi1CL2tYtABynLPyKA$QKbIoFwgMX7II1TU+mQVTbsd4PAocJB9cCUF+j4XKI8',1800000000.0,NULL,NULL);
CREATE TABLE attempts (
	subject TEXT NOT NULL, 
	used INTEGER NOT NULL, 
	expires DOUBLE NOT NULL, 
	CONSTRAINT pk_attempts PRIMARY KEY (subject)
);
INSERT INTO "attempts" VALUES('10f1e4f6d03cf211dfc81aa118c9fa699317fc51e219eeab9faad73364a92c22',1,1800003600.0);
CREATE TABLE boards (
	name TEXT NOT NULL, 
	rules JSON NOT NULL, 
	season INTEGER NOT NULL, 
	since DOUBLE NOT NULL, 
	CONSTRAINT pk_boards PRIMARY KEY (name)
);
INSERT INTO "boards" VALUES('wins','{"name": "wins", "keep": "sum", "lowest_first": false, "season_days": null, "listed": true, "players_write": false}',1,1799971200.0);
CREATE TABLE codes (
	code TEXT NOT NULL, 
	room TEXT NOT NULL, 
	host_key TEXT NOT NULL, 
	term INTEGER NOT NULL, 
	relay_host TEXT, 
	relay_port INTEGER NOT NULL, 
	expires DOUBLE NOT NULL, 
	CONSTRAINT pk_codes PRIMARY KEY (code)
);
INSERT INTO "codes" VALUES('EXG5-9W8T','b8f12ea8c9a95d4b4641b03d9fa5a71a','aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa',0,NULL,36705,1800000060.0);
CREATE TABLE credentials (
	name TEXT NOT NULL, 
	digest TEXT NOT NULL, 
	trusted BOOLEAN NOT NULL, 
	CONSTRAINT pk_credentials PRIMARY KEY (name), 
	CONSTRAINT uq_credentials_digest UNIQUE (digest)
);
INSERT INTO "credentials" VALUES('first','a57977c7456163e8fbb733c6894e11f997ff5325d71c2caad9c1970f50d8f3f8',1);
CREATE TABLE entries (
	id TEXT NOT NULL, 
	queue TEXT NOT NULL, 
	accounts JSON NOT NULL, 
	skill DOUBLE NOT NULL, 
	pings JSON NOT NULL, 
	private BOOLEAN NOT NULL, 
	since DOUBLE NOT NULL, 
	expires DOUBLE NOT NULL, 
	CONSTRAINT pk_entries PRIMARY KEY (id), 
	CONSTRAINT fk_entries_queue FOREIGN KEY(queue) REFERENCES queues (name) ON DELETE CASCADE
);
CREATE TABLE groups (
	id TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	code TEXT NOT NULL, 
	game TEXT NOT NULL, 
	name TEXT NOT NULL, 
	details JSON NOT NULL, 
	seats INTEGER NOT NULL, 
	listed BOOLEAN NOT NULL, 
	removed JSON NOT NULL, 
	expires DOUBLE NOT NULL, 
	CONSTRAINT pk_groups PRIMARY KEY (id), 
	CONSTRAINT uq_groups_code UNIQUE (code)
);
INSERT INTO "groups" VALUES('85a98d2826c884c5c7dfa6d9d467e8d0','party','23TTASGZ4K','party','','{}',4,0,'[]',1800086400.0);
CREATE TABLE matches (
	id TEXT NOT NULL, 
	queue TEXT NOT NULL, 
	credential TEXT NOT NULL, 
	teams JSON NOT NULL, 
	rated BOOLEAN NOT NULL, 
	created DOUBLE NOT NULL, 
	server TEXT, 
	begun BOOLEAN NOT NULL, 
	CONSTRAINT pk_matches PRIMARY KEY (id), 
	CONSTRAINT fk_matches_queue FOREIGN KEY(queue) REFERENCES queues (name) ON DELETE CASCADE, 
	CONSTRAINT fk_matches_server FOREIGN KEY(server) REFERENCES servers (id) ON DELETE SET NULL
);
CREATE TABLE members (
	account TEXT NOT NULL, 
	group_id TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	ready BOOLEAN NOT NULL, 
	CONSTRAINT pk_members PRIMARY KEY (account), 
	CONSTRAINT fk_members_account FOREIGN KEY(account) REFERENCES accounts (id) ON DELETE CASCADE, 
	CONSTRAINT fk_members_group_id FOREIGN KEY(group_id) REFERENCES groups (id) ON DELETE CASCADE
);
INSERT INTO "members" VALUES('fb52c56181afc85c017814320cccd13f','85a98d2826c884c5c7dfa6d9d467e8d0',0,0);
INSERT INTO "members" VALUES('016b6f735925f45c724b58960e23ca9c','85a98d2826c884c5c7dfa6d9d467e8d0',1,0);
CREATE TABLE notices (
	account TEXT NOT NULL, 
	number BIGINT NOT NULL, 
	kind TEXT NOT NULL, 
	subject TEXT NOT NULL, 
	at DOUBLE NOT NULL, 
	CONSTRAINT pk_notices PRIMARY KEY (account, number), 
	CONSTRAINT fk_notices_account FOREIGN KEY(account) REFERENCES accounts (id) ON DELETE CASCADE
);
INSERT INTO "notices" VALUES('016b6f735925f45c724b58960e23ca9c',1,'group','85a98d2826c884c5c7dfa6d9d467e8d0',1800000000.0);
INSERT INTO "notices" VALUES('fb52c56181afc85c017814320cccd13f',1,'group','85a98d2826c884c5c7dfa6d9d467e8d0',1800000000.0);
INSERT INTO "notices" VALUES('016b6f735925f45c724b58960e23ca9c',2,'invited','0adc28e7717f5cd531fb0c3d387ba23f',1800000000.0);
INSERT INTO "notices" VALUES('fb52c56181afc85c017814320cccd13f',2,'turn','0adc28e7717f5cd531fb0c3d387ba23f',1800000000.0);
INSERT INTO "notices" VALUES('016b6f735925f45c724b58960e23ca9c',3,'moved','0adc28e7717f5cd531fb0c3d387ba23f',1800000000.0);
INSERT INTO "notices" VALUES('fb52c56181afc85c017814320cccd13f',3,'turn','0adc28e7717f5cd531fb0c3d387ba23f',1800000000.0);
INSERT INTO "notices" VALUES('016b6f735925f45c724b58960e23ca9c',4,'moved','0adc28e7717f5cd531fb0c3d387ba23f',1800000000.0);
CREATE TABLE places (
	account TEXT NOT NULL, 
	entry TEXT, 
	match_id TEXT, 
	CONSTRAINT pk_places PRIMARY KEY (account), 
	CONSTRAINT fk_places_account FOREIGN KEY(account) REFERENCES accounts (id) ON DELETE CASCADE, 
	CONSTRAINT fk_places_entry FOREIGN KEY(entry) REFERENCES entries (id) ON DELETE CASCADE, 
	CONSTRAINT fk_places_match_id FOREIGN KEY(match_id) REFERENCES matches (id) ON DELETE CASCADE
);
CREATE TABLE queues (
	name TEXT NOT NULL, 
	rules JSON NOT NULL, 
	CONSTRAINT pk_queues PRIMARY KEY (name)
);
INSERT INTO "queues" VALUES('duel','{"name": "duel", "teams": 2, "size": 1, "least": null, "patience": 30.0, "skill": 3.0, "skill_growth": 0.5, "ping": 60.0, "ping_growth": 5.0}');
CREATE TABLE ratings (
	account TEXT NOT NULL, 
	queue TEXT NOT NULL, 
	mu DOUBLE NOT NULL, 
	sigma DOUBLE NOT NULL, 
	CONSTRAINT pk_ratings PRIMARY KEY (account, queue), 
	CONSTRAINT fk_ratings_account FOREIGN KEY(account) REFERENCES accounts (id) ON DELETE CASCADE, 
	CONSTRAINT fk_ratings_queue FOREIGN KEY(queue) REFERENCES queues (name) ON DELETE CASCADE
);
CREATE TABLE records (
	account TEXT NOT NULL, 
	"key" TEXT NOT NULL, 
	etag TEXT NOT NULL, 
	public BOOLEAN NOT NULL, 
	size INTEGER NOT NULL, 
	updated DOUBLE NOT NULL, 
	value TEXT NOT NULL, 
	CONSTRAINT pk_records PRIMARY KEY (account, "key"), 
	CONSTRAINT fk_records_account FOREIGN KEY(account) REFERENCES accounts (id) ON DELETE CASCADE
);
INSERT INTO "records" VALUES('fb52c56181afc85c017814320cccd13f','save','"f1dfcca47ae075b7772d47e7"',0,11,1800000000.0,'{"level":3}');
CREATE TABLE replies (
	id TEXT NOT NULL, 
	sealed BLOB NOT NULL, 
	expires DOUBLE NOT NULL, 
	CONSTRAINT pk_replies PRIMARY KEY (id)
);
CREATE TABLE results (
	id TEXT NOT NULL, 
	digest TEXT NOT NULL, 
	CONSTRAINT pk_results PRIMARY KEY (id)
);
INSERT INTO "results" VALUES('m1','411fc00c35227a01dd321d8f0f1217ad0feeee6172e4f34fc8b59a3c04ecaf93');
CREATE TABLE scores (
	account TEXT NOT NULL, 
	board TEXT NOT NULL, 
	season INTEGER NOT NULL, 
	sort BIGINT NOT NULL, 
	at DOUBLE NOT NULL, 
	CONSTRAINT pk_scores PRIMARY KEY (account, board, season), 
	CONSTRAINT fk_scores_account FOREIGN KEY(account) REFERENCES accounts (id) ON DELETE CASCADE, 
	CONSTRAINT fk_scores_board FOREIGN KEY(board) REFERENCES boards (name) ON DELETE CASCADE
);
INSERT INTO "scores" VALUES('fb52c56181afc85c017814320cccd13f','wins',1,-7,1800000000.0);
CREATE TABLE servers (
	id TEXT NOT NULL, 
	credential TEXT NOT NULL, 
	address TEXT NOT NULL, 
	invite TEXT NOT NULL, 
	game TEXT NOT NULL, 
	region TEXT NOT NULL, 
	queue TEXT, 
	has_room BOOLEAN NOT NULL, 
	heartbeat JSON NOT NULL, 
	expires DOUBLE NOT NULL, 
	CONSTRAINT pk_servers PRIMARY KEY (id), 
	CONSTRAINT fk_servers_credential FOREIGN KEY(credential) REFERENCES credentials (name) ON DELETE CASCADE, 
	CONSTRAINT uq_servers_address UNIQUE (address)
);
CREATE TABLE sessions (
	digest TEXT NOT NULL, 
	account TEXT NOT NULL, 
	expires DOUBLE NOT NULL, 
	CONSTRAINT pk_sessions PRIMARY KEY (digest), 
	CONSTRAINT fk_sessions_account FOREIGN KEY(account) REFERENCES accounts (id) ON DELETE CASCADE
);
INSERT INTO "sessions" VALUES('ad0ead7ac1eda76a658f6da3c2e70d27d387dcd3cd29d095a3200824deb0a2be','016b6f735925f45c724b58960e23ca9c',1863072000.0);
INSERT INTO "sessions" VALUES('7ae55ce2bf12f4ec5d73c3cd23c7e1b579f1a6bfe9e47f1e2594db7c2fd4bef3','fb52c56181afc85c017814320cccd13f',1802592000.0);
CREATE TABLE settings (
	name TEXT NOT NULL, 
	value JSON NOT NULL, 
	CONSTRAINT pk_settings PRIMARY KEY (name)
);
INSERT INTO "settings" VALUES('ticket key','"ea99db44471df8c42efffb5cfe2ff536152f2eacbe058a0923015d9a92f10212"');
INSERT INTO "settings" VALUES('alive',1800000000);
INSERT INTO "settings" VALUES('relay key','"ef3c8f0e8b8ab6493a3ba587f38ac69bd830f0e280bdafa4ef8293b3fd5e9f74"');
CREATE TABLE tallies (
	board TEXT NOT NULL, 
	season INTEGER NOT NULL, 
	node BIGINT NOT NULL, 
	total INTEGER NOT NULL, 
	CONSTRAINT pk_tallies PRIMARY KEY (board, season, node), 
	CONSTRAINT fk_tallies_board FOREIGN KEY(board) REFERENCES boards (name) ON DELETE CASCADE
);
INSERT INTO "tallies" VALUES('wins',1,9007199254740985,1);
INSERT INTO "tallies" VALUES('wins',1,72092778410016767,1);
INSERT INTO "tallies" VALUES('wins',1,144115325514809343,1);
INSERT INTO "tallies" VALUES('wins',1,216172782650654719,1);
INSERT INTO "tallies" VALUES('wins',1,288230376153808895,1);
INSERT INTO "tallies" VALUES('wins',1,360287970189647871,1);
INSERT INTO "tallies" VALUES('wins',1,432345564227567647,1);
CREATE TABLE tickwire_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT tickwire_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "tickwire_version" VALUES('2');
CREATE TABLE turn_matches (
	id TEXT NOT NULL, 
	game TEXT NOT NULL, 
	version INTEGER NOT NULL, 
	status TEXT NOT NULL, 
	players INTEGER NOT NULL, 
	open BOOLEAN NOT NULL, 
	turn INTEGER NOT NULL, 
	state TEXT, 
	updated DOUBLE NOT NULL, 
	CONSTRAINT pk_turn_matches PRIMARY KEY (id)
);
INSERT INTO "turn_matches" VALUES('0adc28e7717f5cd531fb0c3d387ba23f','fleet',1,'playing',2,0,2,'{"ships":[["a3","a4","a5","e4","e5"],["c2","c3","c4","d4","e4"]],"shots":[["c3"],[]],"mover":0}',1800000000.0);
CREATE TABLE turn_seats (
	match_id TEXT NOT NULL, 
	seat INTEGER NOT NULL, 
	account TEXT, 
	joined BOOLEAN NOT NULL, 
	resigned BOOLEAN NOT NULL, 
	since INTEGER NOT NULL, 
	deadline DOUBLE, 
	rank INTEGER, 
	CONSTRAINT pk_turn_seats PRIMARY KEY (match_id, seat), 
	CONSTRAINT fk_turn_seats_account FOREIGN KEY(account) REFERENCES accounts (id) ON DELETE SET NULL, 
	CONSTRAINT fk_turn_seats_match_id FOREIGN KEY(match_id) REFERENCES turn_matches (id) ON DELETE CASCADE
);
INSERT INTO "turn_seats" VALUES('0adc28e7717f5cd531fb0c3d387ba23f',0,'fb52c56181afc85c017814320cccd13f',1,0,2,1800259200.0,NULL);
INSERT INTO "turn_seats" VALUES('0adc28e7717f5cd531fb0c3d387ba23f',1,'016b6f735925f45c724b58960e23ca9c',1,0,0,NULL,NULL);
CREATE INDEX ix_attempts_expires ON attempts (expires);
CREATE INDEX ix_groups_expires ON groups (expires);
CREATE INDEX ix_groups_game ON groups (game);
CREATE INDEX ix_replies_expires ON replies (expires);
CREATE INDEX ix_turn_matches_by_status ON turn_matches (status, game, updated);
CREATE INDEX ix_entries_queue ON entries (queue);
CREATE INDEX ix_members_group_id ON members (group_id);
CREATE INDEX ix_scores_in_order ON scores (board, season, sort, at, account);
CREATE INDEX ix_sessions_account ON sessions (account);
CREATE INDEX ix_sessions_expires ON sessions (expires);
CREATE INDEX ix_turn_seats_account ON turn_seats (account);
CREATE INDEX ix_turn_seats_deadline ON turn_seats (deadline);
CREATE INDEX ix_matches_created ON matches (created);
CREATE INDEX ix_matches_server ON matches (server);
CREATE INDEX ix_places_entry ON places (entry);
CREATE INDEX ix_places_match_id ON places (match_id);
CREATE INDEX ix_codes_expires ON codes (expires);
COMMIT;
