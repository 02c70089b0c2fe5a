expect "a light parcel" 500 shipping 300
expect "a heavy parcel" 900 shipping 2500
expect "a tenth off" 900 discounted 1000 10
expect "nothing off" 1000 discounted 1000 0
expect "whole euros" 12.00 euros 1200
expect "a few cents" 12.05 euros 1205
